package store

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Client holds the key, and so may do everything.
type Client struct {
	URL string
	Key Key
}

// Grant returns a link for someone else, which allows GET or PUT. It lasts for ever if until is zero.
func (c Client) Grant(method string, blob Blob, until time.Time) Link {
	return Link{c.address(blob), c.Key.Token(method, blob, until)}
}

// Link returns a link for the client's own use.
func (c Client) Link(blob Blob) Link {
	return Link{c.address(blob), c.Key.sign(everything, time.Now().Add(time.Hour).Unix())}
}

func (c Client) address(blob Blob) string {
	return strings.TrimSuffix(c.URL, "/") + (&url.URL{Path: prefix + string(blob)}).EscapedPath()
}

// Has returns nil for a blob that exists, and fs.ErrNotExist for one that does not.
func (c Client) Has(ctx context.Context, blob Blob) error {
	return c.Link(blob).send(ctx, http.MethodHead, nil)
}

// Delete succeeds if there is no such blob.
func (c Client) Delete(ctx context.Context, blob Blob) error {
	return c.Link(blob).send(ctx, http.MethodDelete, nil)
}

// Copy replaces a blob by another of its namespace.
func (c Client) Copy(ctx context.Context, from, to Blob) error {
	link := c.Link(to)
	link.URL += "?from=" + url.QueryEscape(string(from))
	return link.send(ctx, http.MethodPost, nil)
}

// List returns every blob.
func (c Client) List(ctx context.Context) (entries []Entry, err error) {
	content, err := c.Link("").Get(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	for decoder := json.NewDecoder(content); ; {
		var entry Entry
		if err := decoder.Decode(&entry); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
}
