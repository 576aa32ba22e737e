# shellcheck shell=sh
# Puts the jars that pom.xml names into .rouse/lib.
set -euf
mkdir -p .rouse/lib
quick='-XX:TieredStopAtLevel=1 -XX:-UsePerfData'

status=0
# shellcheck disable=SC2086 # These are several words.
java $quick .rouse/Pom.java || status=$?
[ $status -ne 3 ] || exit 0
[ $status -eq 0 ] || exit $status
if ! command -v mvn >/dev/null; then
  echo "pom.xml has dependencies, which need Maven: put mvn on the server's PATH, or put the jars in lib/." >&2
  exit 1
fi

repository=$ROUSE_CACHE/maven
# supply FILE ARTIFACT TYPE. Other builds may be reading the repository.
supply() {
  folder=$repository/io/kubeless/$2/1.0-SNAPSHOT
  mkdir -p "$folder"
  draft=$(mktemp "$folder/draft.XXXXXX")
  cat "$1" >"$draft"
  mv "$draft" "$folder/$2-1.0-SNAPSHOT.$3"
}
supply .rouse/parent.pom kubeless pom
supply .rouse/params.pom params pom
# Event and Context are compiled with the handler, so the jar only has to exist.
supply /dev/null params jar

# MAVEN_OPTS is by custom for the JVM, but Kubeless also put it on the command line.
jvm="$quick -Djansi.noreset=true"
for word in ${MAVEN_OPTS:-}; do
  case $word in
  -X?* | --add-*=*) jvm="$jvm $word" ;;
  -D?*) jvm="$jvm $word" && set -- "$@" "$word" ;;
  *) set -- "$@" "$word" ;;
  esac
done
MAVEN_OPTS=$jvm mvn --batch-mode --quiet --update-snapshots -Dstyle.color=never "$@" \
  -Dmaven.repo.local="$repository" -DoutputDirectory=.rouse/lib -Dmdep.prependGroupId=true \
  org.apache.maven.plugins:maven-dependency-plugin:copy-dependencies
rm -f .rouse/lib/io.kubeless.params-1.0-SNAPSHOT.jar
