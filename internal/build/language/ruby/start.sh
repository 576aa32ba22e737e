#!/bin/sh
. .rouse/env.sh
export PATH="$GEM_HOME/bin:$PATH" RUBYLIB="$PWD/.rouse/lib${RUBYLIB:+:$RUBYLIB}" RUBYOPT="-rrouse/boot $RUBYOPT"
export RACK_ENV="${RACK_ENV:-production}"
[ $# -gt 0 ] && exec "$@"
[ -f main.rb ] && exec ruby main.rb
exec ruby app.rb
