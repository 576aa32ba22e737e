<?php

declare(strict_types=1);

namespace Rouse;

/** What a build can tell of the user's code without running it. */
final class Source
{
    private const BOM = "\u{feff}";

    /** Returns what is wrong with the file, if anything. */
    public static function checkEntry(string $file): ?string
    {
        if (!is_file($file)) {
            return "$file is not at the root of the source: correct the handler's first half.";
        }
        // PHP takes the mark for output, and then refuses a namespace or strict_types.
        $text = (string) file_get_contents($file);
        if (str_starts_with($text, self::BOM)) {
            file_put_contents($file, substr($text, strlen(self::BOM)));
        }
        $lint = [PHP_BINARY, '-d', 'display_errors=1', '-d', 'log_errors=0', '-l', "./$file"];
        exec(implode(' ', array_map(escapeshellarg(...), $lint)), $output, $status);
        return $status === 0 ? null : trim(implode("\n", $output));
    }

    /** The function may be in any file that the entry includes, so the instance has the last word. */
    public static function declares(string $entry, string $function): bool
    {
        $pattern = '/\bfunction\b[^;{(]*\b' . preg_quote($function, '/') . '\b/i';
        $files = new \AppendIterator();
        $files->append(new \ArrayIterator([new \SplFileInfo($entry)]));
        $files->append(new \RecursiveIteratorIterator(
            new \RecursiveDirectoryIterator('.', \FilesystemIterator::SKIP_DOTS)
        ));
        foreach ($files as $file) {
            $own = $file->isFile() && !str_starts_with($file->getPathname(), './.rouse/');
            if ($own && preg_match($pattern, (string) file_get_contents($file->getPathname()))) {
                return true;
            }
        }
        return false;
    }
}
