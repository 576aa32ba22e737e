php:
  title: PHP
  image: docker.io/library/composer:2
  suffix: .php
  dependencyFile: composer.json
  installInputs: [composer.lock, auth.json]
  localPaths: |-
    "url"\s*:\s*"([^":]+)"
  installed: [vendor]
  run: [sh, .rouse/serve.sh]
php7.2: {like: php7.4, version: "7.2"}
php7.3: {like: php7.4, version: "7.3"}
php7.4: {like: php, version: "7.4", defaults: ["slim/slim:^3.12"]}
