<?php

require 'vendor/autoload.php';

function handler()
{
    return Greeting\Text::HELLO;
}
