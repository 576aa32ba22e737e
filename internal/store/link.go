package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// ErrTooLarge is in the error for a blob past the limit of its kind.
var ErrTooLarge = errors.New("too large for the store")

// An AwayError is a failure of the store or of the way to it, which may soon pass.
type AwayError struct{ Err error }

func (e AwayError) Error() string {
	return fmt.Sprintf("the store of functions is not available (%v): check the Pods of rouse-store", e.Err)
}

// The transport takes no proxy from the environment, which in a build is the function's.
var httpClient = &http.Client{Transport: &http.Transport{
	DialContext:           (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
	ResponseHeaderTimeout: 5 * time.Minute, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 8, DisableCompression: true,
}}

// A Link is the address of a blob, and a token for it.
type Link struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// Get opens the blob. The error is fs.ErrNotExist if there is none.
func (l Link) Get(ctx context.Context) (io.ReadCloser, error) { return l.do(ctx, http.MethodGet, nil) }

// Read returns the blob, which must have at most limit bytes.
func (l Link) Read(ctx context.Context, limit int64) ([]byte, error) {
	content, err := l.Get(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it has more than %d KiB, and is %w", limit>>10, ErrTooLarge)
	}
	return data, err
}

// Put replaces the blob, unless content fails.
func (l Link) Put(ctx context.Context, content io.Reader) error {
	return l.send(ctx, http.MethodPut, content)
}

func (l Link) send(ctx context.Context, method string, content io.Reader) error {
	answer, err := l.do(ctx, method, content)
	if err != nil {
		return err
	}
	return answer.Close()
}

func (l Link) do(ctx context.Context, method string, content io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, l.URL, content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+l.Token)
	response, err := httpClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, AwayError{failed.Err}
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return body{response.Body}, nil
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
	switch said := strings.TrimSpace(string(text)); {
	case response.StatusCode == http.StatusNotFound:
		return nil, fs.ErrNotExist
	case response.StatusCode == http.StatusRequestEntityTooLarge:
		return nil, fmt.Errorf("%s, and so %w", said, ErrTooLarge)
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, AwayError{fmt.Errorf("%s: %s", response.Status, said)}
	default:
		return nil, fmt.Errorf("the store of functions answered %s: %s", response.Status, said)
	}
}

// A body tells a broken connection from bad content.
type body struct{ io.ReadCloser }

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = AwayError{err}
	}
	return n, err
}

// Retry calls try again while it fails with an AwayError, and for no longer than patience.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if !errors.As(err, new(AwayError)) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}
