#!/usr/bin/env bash
# Installs Java's toolchain, or checks the source of its runtime: java.sh install|lint
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=internal/build/language/java

case ${1:-} in
  install)
    # Debian's, whose Maven plugin lets the tests install a dependency without Maven Central.
    plugin=/usr/share/maven-repo/org/apache/maven/plugins/maven-dependency-plugin
    [[ -d $plugin && -d /usr/share/maven-repo/junit ]] && hash javac mvn checkstyle 2>/dev/null && exit
    packages=(default-jdk-headless maven libmaven-dependency-plugin-java junit4 checkstyle)
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"; } >/dev/null ||
      echo "Cannot install Java: as root, run apt-get install ${packages[*]}" >&2
    ;;
  lint)
    classes=$(mktemp -d)
    trap 'rm -rf "$classes"' EXIT
    find "$folder" -name '*.java' -exec javac --release 11 -Xlint:all -Werror -d "$classes" {} +
    checkstyle -c tools/languages/checkstyle.xml "$folder"
    shellcheck -x "$folder"/*.sh
    ;;
  *)
    echo "Usage: $0 install|lint" >&2
    exit 2
    ;;
esac
