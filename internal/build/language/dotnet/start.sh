# shellcheck shell=sh
# ASP.NET knows nothing of PORT.
export ASPNETCORE_URLS="${ASPNETCORE_URLS:-http://127.0.0.1:$PORT}"
read -r assembly <.rouse/assembly
[ $# -gt 0 ] || set -- dotnet ".rouse/app/$assembly.dll"
exec "$@"
