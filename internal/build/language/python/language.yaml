python:
  title: Python
  image: docker.io/library/python:3.13-slim
  suffix: .py
  dependencyFile: requirements.txt
  # What a line names, after an option or "name @". A name that is no path of the source counts for nothing.
  localPaths: '(?m)^[ \t]*(?:(?:-[rcef]|--requirement|--constraint|--editable|--find-links)[ \t=]*|[\w.,\[\]-]+[ \t]*@[ \t]*)?(?:file:)?(?:/*(?:\$\{\w+\}|/kubeless)/)?([\w.][^\s\[;#]*)'
  installed: [.rouse/packages]
  run: [python3, -uB, .rouse/serve.py]
python3.8:
  like: python
  version: "3.8"
  defaults: [bottle, prometheus_client, cherrypy]
  run: [python3, -uB, .rouse/serve.py, --kubeless]
python3.7: {like: python3.8, version: "3.7"}
python3.6: {like: python3.8, version: "3.6"}
python3.4: {like: python3.8, version: "3.4", retired: true}
python2.7: {like: python3.8, version: "2.7", retired: true}
