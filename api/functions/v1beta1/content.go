package v1beta1

import "strings"

// Content is a FunctionContentType taken apart.
//
// +kubebuilder:object:generate=false
type Content struct {
	// Base is ContentText, ContentBase64, ContentURL or ContentUpload.
	Base string
	// Archive is ContentZip, ContentTar or empty.
	Archive string
	// Deps says to install from the dependency file inside the archive.
	Deps bool
}

// Content reads the content type by substring, as Kubeless does.
func (s *FunctionSpec) Content() Content {
	first := func(otherwise string, words ...string) string {
		for _, word := range words {
			if strings.Contains(s.FunctionContentType, word) {
				return word
			}
		}
		return otherwise
	}
	return Content{
		Base:    first(ContentText, ContentUpload, ContentBase64, ContentURL),
		Archive: first("", ContentZip, ContentTar),
		Deps:    first("", ContentDeps) != "",
	}
}

// String returns the content type.
func (c Content) String() string {
	text := strings.TrimSuffix(c.Base+"+"+c.Archive, "+")
	if c.Deps {
		text += "+" + ContentDeps
	}
	return text
}
