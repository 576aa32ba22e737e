# shellcheck shell=sh
# shellcheck disable=SC2034 # compile.sh reads mode.
# Part of compile.sh: makes the code a module that has Rouse's packages under Kubeless's name, and
# sets mode to the flag that builds it.
kubeless=github.com/kubeless/kubeless
supplied=.rouse/kubeless

mkdir -p $supplied/pkg $supplied/rouse
mv .rouse/functions $supplied/pkg/
for file in .rouse/server/*.go; do
  sed "s|rouse.dev/rouse/internal/build/language/golang|$kubeless/pkg|" "$file" >"$supplied/rouse/${file##*/}"
done
printf 'module %s\n\ngo 1.13\n' $kubeless >$supplied/go.mod

[ ! -e go.work ] || echo "rouse: warning: go.work is ignored: name local modules with replace lines in go.mod"
# Kubeless's retired runtimes took a Gopkg.toml as deps, and here that arrives as go.mod.
if grep -Eqs '^[[:space:]]*(\[\[(constraint|override)\]\]|\[prune\]|(ignored|required)[[:space:]]*=)' go.mod; then
  mv go.mod Gopkg.toml
fi
if grep -qs '[^[:space:]]' go.mod; then
  # The go command refuses a byte order mark here.
  LC_ALL=C sed "1s/^$(printf '\357\273\277')//" go.mod >.rouse/go.mod
  mv .rouse/go.mod go.mod
else
  [ ! -e Gopkg.toml ] || echo "rouse: warning: Gopkg.toml is ignored, so the versions that it names do not hold: replace it with a go.mod"
  printf 'module function\n' >go.mod
  # A later version would refuse the vendor folder of such a project, which has no list of modules.
  [ ! -e Gopkg.toml ] || go mod edit -go=1.16
fi

if [ -f vendor/modules.txt ] || { [ -e Gopkg.toml ] && [ -d vendor ]; }; then
  mode=-mod=vendor
  rm -rf vendor/$kubeless/pkg/functions
  mkdir -p vendor/$kubeless
  cp -R $supplied/pkg $supplied/rouse vendor/$kubeless/
  if [ -f vendor/modules.txt ]; then
    if ! grep -q "^# $kubeless v" vendor/modules.txt; then
      go mod edit -require=$kubeless@v0.0.0
      printf '\n# %s v0.0.0\n## explicit\n' $kubeless >>vendor/modules.txt
    fi
    awk -v m=$kubeless '{ print } $1 == "#" && $2 == m && $3 ~ /^v/ { print m "/pkg/functions"; print m "/rouse" }' \
      vendor/modules.txt >.rouse/modules.txt
    mv .rouse/modules.txt vendor/modules.txt
  fi
else
  # This mode adds the requirements and sums that are missing.
  mode=-mod=mod
  go mod edit -require=$kubeless@v0.0.0 -replace=$kubeless=./$supplied
fi
