package build

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/backend"
)

// obtain returns the source's checksum once it is inline or in the store.
func (j *job) obtain(ctx context.Context) (string, error) {
	switch source := &j.Source; {
	case source.Inline != nil && source.checksum() == "":
		return "", ChecksumError{Checksum(source.Inline), source.Checksum}
	case source.Inline != nil, j.store.HasSource(j.Namespace, source.Checksum):
		return source.checksum(), nil
	case source.URL == "":
		return "", NoUpload(source.Checksum)
	}
	address, err := url.Parse(j.Source.URL)
	if err != nil {
		return "", errors.New("the source's URL does not parse")
	}
	// Its user and its query may be secrets.
	shown := (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	fmt.Fprintln(j.output, "Fetching", shown)
	workshop, err := j.workshop(ctx)
	if err != nil {
		return "", err
	}
	checksum, err := j.download(ctx, workshop)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = PlaceError{fmt.Errorf("%w: check the URL, and that an instance could reach it", failed.Err)}
	}
	if err != nil {
		return "", fmt.Errorf("fetching %s: %w", shown, err)
	}
	return checksum, nil
}

func (j *job) download(ctx context.Context, workshop backend.Workshop) (string, error) {
	// A server may label a .tar.gz as gzip-encoded, and the checksum is that of the file.
	transport := &http.Transport{DialContext: workshop.DialContext, DisableCompression: true, TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: time.Minute}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, j.Source.URL, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode != http.StatusOK:
		return "", PlaceError{fmt.Errorf("the server answered %d %s: check the URL", response.StatusCode, http.StatusText(response.StatusCode))}
	case response.ContentLength > functions.MaxSource:
		return "", ErrTooLarge
	}
	checksum, err := j.store.PutSource(j.Namespace, j.Source.Checksum, response.Body)
	if err != nil && !errors.Is(err, ErrTooLarge) && !errors.As(err, new(ChecksumError)) {
		err = PlaceError{err} // the connection broke, or the disk has failed
	}
	return checksum, err
}
