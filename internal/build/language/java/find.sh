# shellcheck shell=sh
set -eu
java=java
[ ! -x "${JAVA_HOME:-/nowhere}/bin/java" ] || java=$JAVA_HOME/bin/java
settings=$("$java" -XshowSettings:properties -version 2>&1) || { echo "no working java is on PATH" >&2; exit 1; }
home=$(echo "$settings" | sed -n 's/^ *java\.home = //p')
version=$(echo "$settings" | sed -n 's/^ *java\.version = \([0-9.]*\).*/\1/p')
[ "${version%%.*}" -ge 11 ] || { echo "$home has Java $version, which is older than 11" >&2; exit 1; }
[ -x "$home/bin/javac" ] || { echo "$home has no javac: install a JDK" >&2; exit 1; }

echo "version $version"
printf '%s\n' "program $home/bin/java" "mount $home" "env JAVA_HOME=$home"
printf 'build-program %s\n' "$home/bin/javac" "$home/bin/javap"
# From Java 18, the locale decides how variables and file names are decoded.
printf '%s\n' "env LANG=C.UTF-8" "mount /usr/lib/locale/C.utf8" "mount /usr/lib/locale/C.UTF-8"
# Distributions link to settings, certificates and time zones that they keep elsewhere.
find "$home/conf/" "$home/lib/" -type l ! -name src.zip -exec ls -l {} + | sed -n 's|.* -> /|mount /|p'
[ ! -d "$home/../../conda-meta" ] || printf 'mount %s\n' "${home%/*}"

# Maven is needed only for dependencies.
mvn=$(command -v mvn) || exit 0
maven=$(dirname "$(dirname "$(readlink -f "$mvn")")")
# A shim or a wrapper is somewhere else, and then Maven has to be asked.
[ -d "$maven/boot" ] || maven=$(JAVA_HOME=$home mvn --batch-mode --version | sed -n 's/^Maven home: //p')
[ -d "$maven/boot" ] || exit 0
printf 'build-%s\n' "program $maven/bin/mvn" "mount $maven" "mount /etc/maven"
[ -z "${MAVEN_OPTS:-}" ] || printf 'build-env MAVEN_OPTS=%s\n' "$MAVEN_OPTS"
