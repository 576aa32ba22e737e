const fs = require('fs');

exports.handler = async (event, context) => {
  const { data } = event;
  if (data.name) return 'json:' + data.name;
  if (data.startsWith?.('header:')) {
    event.extensions.response.set('X-Made', data.slice(7));
    return 'set';
  }
  switch (data) {
    case 'event':
      return ['event-id', 'event-type', 'event-time', 'event-namespace'].map((key) => event[key]).join('|');
    case 'context':
      return ['function-name', 'timeout', 'runtime', 'memory-limit'].map((key) => context[key]).join('|');
    case 'env':
      return process.env.GREETING;
    case 'request': {
      const { request } = event.extensions;
      return [request.method, request.path, request.query.q, request.get('X-Note')].join('|');
    }
    case 'status':
      event.extensions.response.status(201).set('X-Made', 'yes');
      return 'made';
    case 'throw':
      throw new Error('thrown on purpose');
    case 'wait':
      console.log('waiting');
      while (!fs.existsSync(process.env.GATE)) await new Promise((resolve) => setTimeout(resolve, 10));
      return 'released';
    default:
      return 'text:' + (typeof data === 'string' ? data : '');
  }
};
