package io.kubeless;

import org.apache.commons.io.FilenameUtils;

public class Main {
    public String handler(Event event, Context context) {
        return FilenameUtils.getBaseName("/a/hello from a dependency.txt");
    }
}
