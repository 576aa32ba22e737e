static class Package { public const string From = " from a dependency"; }
