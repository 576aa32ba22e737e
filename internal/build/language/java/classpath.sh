# shellcheck shell=sh
folders=.rouse/classes:src/main/resources
export CLASSPATH="$folders:.rouse/lib/*:lib/*"
