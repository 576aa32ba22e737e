exports.handler = () => require('installed-greeting');
