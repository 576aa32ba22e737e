#!/bin/sh
command -v python3 >/dev/null || {
  echo "python3 is not on PATH: install Python 3.9 or later" >&2
  exit 1
}
# The interpreter is asked, as what is on PATH may be a version manager's shim.
exec python3 -I - <<'PYTHON'
import configparser, os, site, sys, sysconfig

version = "%d.%d.%d" % sys.version_info[:3]
if sys.version_info < (3, 9):
    sys.exit("python3 is version %s: put Python 3.9 or later first on PATH" % version)
print("version", version)
named = os.path.join(os.path.dirname(sys.executable), "python3")
print("program", named if os.path.exists(named) else sys.executable)

base, setting = sys.base_prefix, sysconfig.get_config_var
mounts = [sysconfig.get_path("stdlib"), setting("DESTSHARED"), *site.getsitepackages()]
mounts += [os.path.join(sys.prefix, "pyvenv.cfg"), "/etc/python%d.%d" % sys.version_info[:2]]
if setting("Py_ENABLE_SHARED"):
    mounts.append(os.path.join(base, "lib", setting("INSTSONAME")))
if os.path.isdir(base + "/conda-meta"):
    mounts += [base + "/lib", base + "/ssl", base + "/share/zoneinfo"]
brew, cellar, _ = os.path.realpath(base).partition("/Cellar/")
if cellar:
    mounts += [brew + "/Cellar", brew + "/opt", brew + "/lib"]
try:
    import ssl
    mounts += [ssl.get_default_verify_paths().openssl_cafile, ssl.get_default_verify_paths().openssl_capath]
except ImportError:
    pass
for path in filter(None, mounts):
    print("mount", path)
print("build-mount", sysconfig.get_path("include"))

# Of pip's settings, only those that say where packages come from.
config = configparser.RawConfigParser()
config.read(["/etc/pip.conf", *map(os.path.expanduser, ["~/.pip/pip.conf", "~/.config/pip/pip.conf"]), os.environ.get("PIP_CONFIG_FILE", "")])
for key in ["index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "proxy", "cert"]:
    name = "PIP_" + key.upper().replace("-", "_")
    values = os.environ.get(name, config.get("global", key, fallback="")).split()
    if values:
        print("build-env", name + "=" + " ".join(values))
    if key in ("cert", "find-links"):
        for path in values:
            print("build-mount", path)
PYTHON
