public static class Library { public static string Hello => "hello"; }
