#!/bin/sh
export PATH="$PWD/.rouse/packages/bin:$PWD/.rouse/bin:$PATH" PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
export PYTHONPATH="$PWD/.rouse/packages:$PWD/.rouse/defaults${PYTHONPATH:+:$PYTHONPATH}"
[ $# -eq 0 ] || exec "$@"
[ -f main.py ] || exec python3 app.py
exec python3 main.py
