package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/kustomize/textfile"
	"rouse.dev/rouse/internal/source"
)

// mostInline is the largest source that goes into the Function itself. Every change of status stores it again.
const mostInline = 64 << 10

// code is the fields of a Function's spec that name its source.
type code struct{ function, contentType, checksum string }

func newCode(src *source.Source, base, function string) code {
	if src.Packing != "" {
		base += "+" + src.Packing
	}
	return code{function: function, contentType: base, checksum: src.Checksum}
}

func (k code) set(spec *functions.FunctionSpec) {
	spec.Function, spec.FunctionContentType, spec.Checksum = k.function, k.contentType, k.checksum
}

func inline(src *source.Source) (code, error) {
	data, err := io.ReadAll(src.Content())
	if src.Packing == "" && utf8.Valid(data) && !bytes.Contains(data, []byte{0}) {
		return newCode(src, functions.ContentText, string(data)), err
	}
	return newCode(src, functions.ContentBase64, base64.StdEncoding.EncodeToString(data)), err
}

// send returns a small source inline. It uploads a larger one, unless the server has it.
func (c *client) send(ctx context.Context, src *source.Source) (code, error) {
	for _, warning := range src.Warnings {
		c.warn(warning)
	}
	if src.Size <= mostInline {
		return inline(src)
	}
	request := func(method string) *rest.Request {
		return c.ownRoute(method, c.namespace, "sources").Name(src.Checksum)
	}
	err := request(http.MethodHead).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		c.say("Uploading %s", mebibytes(src.Size))
		err = request(http.MethodPut).SetHeader("Content-Type", "application/octet-stream").Body(src.Content()).Do(ctx).Error()
	}
	if err != nil {
		return code{}, fmt.Errorf("cannot upload %s: %w", src.Name, explainCreate(err, c.namespace))
	}
	return newCode(src, functions.ContentUpload, src.Name), nil
}

// readDependencies takes the value of --dependencies: a path, a URL, or nothing.
func (c *client) readDependencies(ctx context.Context, from string) (string, error) {
	var text []byte
	var err error
	if isURL(from) {
		text, err = download(ctx, from)
	} else if from != "" {
		text, err = c.readFile(from)
	}
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		// Wrapped, a network error would be taken for one of the server's.
		return "", errors.New("--dependencies: cannot read " + from + ": " + err.Error())
	}
	return string(text), nil
}
