#!/bin/sh
# Each argument is NAME@MAJOR. The toolchain's own copy is looked for where the source cannot be seen.
for package; do
  if (cd / && node -e 'const [name, major] = process.argv[1].split("@");
    process.exitCode = +!require(name + "/package.json").version.startsWith(major + ".")' "$package" 2>/dev/null); then
    echo "The toolchain has $package."
  elif ! sh .rouse/npm.sh --prefix .rouse/defaults --save --loglevel error --fetch-retries 0 --fetch-timeout 10000 "$package"; then
    echo "rouse: warning: the default dependency $package could not be installed, so extensions.request and extensions.response have only Express's common members; add it to package.json if the handler needs more"
  fi
done
