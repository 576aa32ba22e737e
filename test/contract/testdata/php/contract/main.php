<?php

function handler($event, $context)
{
    if (is_object($event->data)) {
        return 'json:' . $event->data->name;
    }
    switch ($event->data) {
        case 'event':
            return implode('|', [$event->{'event-id'}, $event->{'event-type'}, $event->{'event-time'}, $event->{'event-namespace'}]);
        case 'context':
            return implode('|', [$context->{'function-name'}, $context->timeout, $context->runtime, $context->{'memory-limit'}]);
        case 'env':
            return getenv('GREETING');
        case 'request':
            return implode('|', [$_SERVER['REQUEST_METHOD'], strtok($_SERVER['REQUEST_URI'], '?'), $_GET['q'], $_SERVER['HTTP_X_NOTE']]);
        case 'status':
            http_response_code(201);
            header('X-Made: yes');
            return 'made';
        case 'throw':
            throw new Exception('thrown on purpose');
        case 'wait':
            file_put_contents('php://stdout', "waiting\n");
            while (!file_exists(getenv('GATE'))) {
                usleep(10000);
            }
            return 'released';
    }
    if (str_starts_with((string) $event->data, 'header:')) {
        header('X-Made: ' . substr($event->data, 7));
        return 'set';
    }
    return 'text:' . $event->data;
}
