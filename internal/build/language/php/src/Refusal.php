<?php

declare(strict_types=1);

namespace Rouse;

/** A request that is not passed on. The code is the status. */
final class Refusal extends \RuntimeException
{
}
