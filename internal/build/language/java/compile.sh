# shellcheck shell=sh
# Compiles into .rouse/classes, and records the class that starts.
set -eu
# shellcheck source-path=SCRIPTDIR source=classpath.sh
. .rouse/classpath.sh

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Prints the names of the classes whose files are its input.
class_names() { sed 's|^\.rouse/classes/||; s|\.class$||; s|/|.|g'; }

# Other folders are compiled only as far as these refer to them, which leaves tests out.
{
  printf '%s\n' ./*.java "./$MOD_NAME.java"
  [ ! -d src/main/java ] || find ./src/main/java -name '*.java' ! -name '.*' ! -name module-info.java
  [ -z "$MOD_NAME" ] || find . -path './.*' -prune -o -path ./src/test -prune -o -path "./*/$MOD_NAME.java" -print
} | sort -u | while IFS= read -r file; do [ ! -f "$file" ] || printf '%s\n' "$file"; done >.rouse/sources

# javac refuses a byte order mark.
mark=$(printf '\357\273\277')
LC_ALL=C find . -name '*.java' -type f -exec grep -l "^$mark" {} + | while IFS= read -r file; do
  LC_ALL=C sed "1s/^$mark//" "$file" >.rouse/unmarked
  mv .rouse/unmarked "$file"
done

mkdir -p .rouse/classes
[ -z "$FUNC_HANDLER" ] || find .rouse/src -name '*.java' >>.rouse/sources
if [ -s .rouse/sources ]; then
  sed 's/[\\"]/\\&/g; s/.*/"&"/' .rouse/sources >.rouse/sources.options
  # Inline concatenation spares the JVM from generating classes as it starts.
  javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -J-XX:-UsePerfData -J-Dfile.encoding=UTF-8 -XDstringConcat=inline \
    -encoding UTF-8 -parameters -sourcepath . -cp "$CLASSPATH" -d .rouse/classes @.rouse/sources.options
fi

if [ -n "$FUNC_HANDLER" ]; then
  name=${MOD_NAME##*/}
  class=io.kubeless.$name
  if [ ! -f ".rouse/classes/io/kubeless/$name.class" ]; then
    found=$(find .rouse/classes -path .rouse/classes/dev/rouse -prune -o -name "$name.class" -print | class_names)
    [ "$(echo "$found" | wc -l)" -eq 1 ] || fail "Several classes could be the handler's. Rename all but one:" "$found"
    class=${found:-$class}
  fi
  java @.rouse/java.options dev.rouse.Handler "$class"
  # A file of options takes no wildcards.
  for jar in .rouse/lib/*.jar lib/*.jar; do [ ! -f "$jar" ] || folders=$folders:$jar; done
  printf -- '-cp "%s" dev.rouse.Server "%s"\n' "$folders" "$class" >.rouse/server.options
elif [ ! -f Procfile ]; then
  # A class file that has a main method names it and its type.
  found=$(find .rouse/classes -name '*.class' -exec grep -lF '([Ljava/lang/String;)V' {} + | class_names | while IFS= read -r class; do
    if javap -J-XX:-UsePerfData "$class" | grep -q 'static .*void main('; then echo "$class"; fi
  done)
  [ -n "$found" ] || fail "There is nothing to run: name a handler, or add a main method or a Procfile."
  [ "$(echo "$found" | wc -l)" -eq 1 ] ||
    fail "Several classes have a main method. Choose one with a Procfile such as \"web: java CLASS\":" "$found"
  echo "$found" >.rouse/main.options
fi
rm -rf .rouse/src .rouse/sources*
