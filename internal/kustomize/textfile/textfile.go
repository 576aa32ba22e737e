// Package textfile checks the files that people write, before a parser that would misread them silently.
package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Decode returns a file's text as UTF-8 with no byte order mark, and with \n for each line break.
// UTF-16 must have such a mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	// Parsers look for the next document only after \n, and would drop all but the first.
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}

// DecodeYAML is Decode for YAML or JSON documents. It also refuses a mapping that repeats a key,
// of which parsers keep one value. Errors of syntax are left to the caller's parser.
func DecodeYAML(data []byte) ([]byte, error) {
	text, err := Decode(data)
	if err != nil {
		return nil, err
	}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if documents.Decode(&document) != nil {
			break
		}
		if err := uniqueKeys(&document); err != nil {
			return nil, err
		}
	}
	// Not all JSON is YAML: objects may follow one another, and some escapes differ.
	for documents := json.NewDecoder(bytes.NewReader(text)); ; {
		var document json.RawMessage
		if documents.Decode(&document) != nil {
			return text, nil
		}
		if repeats, _ := strictjson.UnmarshalStrict(document, new(any), strictjson.DisallowDuplicateFields); len(repeats) > 0 {
			return nil, fmt.Errorf("%w; keep one", repeats[0])
		}
	}
}

func uniqueKeys(node *yaml.Node) error {
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != yaml.MergeTag {
			if first, seen := lines[child.Value]; seen {
				remedy := "keep one"
				if child.Value == "apiVersion" {
					remedy = "put a line of --- between two objects"
				}
				return fmt.Errorf("line %d repeats the key %q of line %d; %s", child.Line, child.Value, first, remedy)
			}
			lines[child.Value] = child.Line
		}
		if err := uniqueKeys(child); err != nil {
			return err
		}
	}
	return nil
}
