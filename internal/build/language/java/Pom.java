import java.io.File;
import java.io.IOException;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import javax.xml.xpath.XPathExpressionException;
import javax.xml.xpath.XPathFactory;
import org.w3c.dom.Document;
import org.xml.sax.SAXException;

/** Reads pom.xml, and exits with 0 if it needs Maven, or 3 if it names only what Rouse supplies. */
final class Pom {
    private Pom() { }

    public static void main(String[] arguments)
            throws IOException, ParserConfigurationException, XPathExpressionException {
        DocumentBuilderFactory factory = DocumentBuilderFactory.newInstance();
        factory.setFeature("http://apache.org/xml/features/nonvalidating/load-external-dtd", false);
        Document pom;
        try {
            pom = factory.newDocumentBuilder().parse(new File("pom.xml"));
        } catch (SAXException e) {
            // The parser has printed the line and the cause.
            System.exit(1);
            return;
        }
        if (has(pom, "/project/build/plugins/plugin | /project/build/sourceDirectory | /project/modules/module")) {
            System.out.println("rouse: warning: pom.xml gives only the dependencies: its plugins, modules and"
                + " source folders are not used, as the code is compiled by javac");
        }
        String others = "/project/parent[normalize-space(groupId) != 'io.kubeless']"
            + " | (/project | /project/profiles/profile)/dependencies/dependency"
            + "[normalize-space(groupId) != 'io.kubeless' or normalize-space(artifactId) != 'params']";
        System.exit(has(pom, others) ? 0 : 3);
    }

    private static boolean has(Document pom, String path) throws XPathExpressionException {
        return XPathFactory.newInstance().newXPath().evaluateExpression(path, pom, Boolean.class);
    }
}
