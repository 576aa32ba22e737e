<?php

// A worker runs this for each call. The user's file is included here, so that its variables are global.

declare(strict_types=1);

namespace Rouse;

require __DIR__ . '/src/Call.php';
require __DIR__ . '/src/Extensions.php';

Call::begin();
require Call::file();
Call::invoke();
