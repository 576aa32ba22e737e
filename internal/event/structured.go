package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// readStructured turns a body in the JSON format of CloudEvents into headers and data. The SDK's reader
// would not do: it panics at some input, and refuses valid data_base64 and +json data.
func (e *Event) readStructured() error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(e.Body, []byte("\ufeff")), &members); err != nil {
		return fmt.Errorf("it must be one JSON object: %w", err)
	}
	maps.DeleteFunc(members, func(name string, value json.RawMessage) bool { return name != "data" && string(value) == "null" })
	data, encoded := members["data"], members["data_base64"]
	if string(members["specversion"]) == `"0.3"` && members["datacontentencoding"] != nil {
		data, encoded = nil, data
		delete(members, "datacontentencoding")
	}
	delete(members, "data")
	delete(members, "data_base64")
	if len(members) > maxAttributes {
		return errTooLong
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		value := members[name]
		if value[0] == '{' || value[0] == '[' {
			return fmt.Errorf("its attribute %.40q must be a string, a number or a boolean", name)
		}
		e.Header.Set(headerOf(name), unquoted(value))
	}
	format := mediaType(e.Header.Get("Content-Type"))
	switch e.Body = data; {
	case encoded != nil && data != nil && string(data) != "null":
		return errors.New("it has both data and data_base64")
	case encoded != nil:
		if e.Body = nil; encoded[0] != '"' || json.Unmarshal(encoded, &e.Body) != nil {
			return errors.New("its data_base64 must be a string in Base64")
		}
	case data == nil:
	case format == "": // JSON's own format implies the type, which binary mode must state
		e.Header.Set("Content-Type", "application/json")
	case !strings.HasSuffix(format, "/json") && !strings.HasSuffix(format, "+json"):
		e.Body = []byte(unquoted(data))
	}
	return nil
}

// unquoted returns a string's text, nothing for null, and any other value as it is written.
func unquoted(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
