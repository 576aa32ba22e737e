<?php

namespace Greeting;

class Text
{
    public const HELLO = 'hello from a dependency';
}
