node:
  title: Node.js
  image: docker.io/library/node:22-slim
  suffix: .js
  dependencyFile: package.json
  installInputs: [package-lock.json, npm-shrinkwrap.json, yarn.lock, .npmrc]
  # Local packages. Workspaces and the package's own install scripts may read any of the source.
  localPaths: '"file:([^"]+)"|"(\./[^"]+\.(?:tgz|tar\.gz|tar)|\./[^".]+)"|"(?:workspaces|preinstall|install|postinstall|prepare)"\s*:'
  installed: [node_modules, .rouse/made]
  run: [sh, .rouse/start.sh, node, .rouse/serve.cjs]
nodejs: {like: node}
nodejs14:
  like: node
  version: "14"
  defaults: [express@4]
  run: [sh, .rouse/start.sh, node, .rouse/serve.cjs, --express]
nodejs12: {like: nodejs14, version: "12"}
nodejs10: {like: nodejs14, version: "10"}
nodejs8: {like: nodejs14, version: "8", retired: true}
nodejs6: {like: nodejs14, version: "6", retired: true}
