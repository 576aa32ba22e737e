def handler(event, context)
  case data = event[:data]
  when Hash then "json:#{data['name']}"
  when 'event' then event.values_at(:'event-id', :'event-type', :'event-time', :'event-namespace').join('|')
  when 'context' then context.values_at(:'function-name', :timeout, :runtime, :'memory-limit').join('|')
  when 'env' then ENV['GREETING']
  when 'request'
    request = event[:extensions][:request]
    [request.request_method, request.path, request.params['q'], request.get_header('HTTP_X_NOTE')].join('|')
  when 'status'
    event[:extensions][:response].status = 201
    event[:extensions][:response]['X-Made'] = 'yes'
    'made'
  when /\Aheader:/
    event[:extensions][:response]['X-Made'] = data[7..]
    'set'
  when 'throw' then raise 'thrown on purpose'
  when 'wait'
    puts 'waiting'
    sleep 0.01 until File.exist?(ENV['GATE'])
    'released'
  else "text:#{data}"
  end
end
