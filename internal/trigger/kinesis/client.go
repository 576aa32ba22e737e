package kinesis

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/smithy-go"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/egress"
)

const (
	requestTimeout = 30 * time.Second
	// maxAnswer has room for the 10 MiB of one read, in base64 and with their keys.
	maxAnswer = 24 << 20
	// toleratedSkew is how wrong a clock may be before AWS refuses its signatures.
	toleratedSkew = 5 * time.Minute
)

// A Client has the given keys alone: it reads no AWS variable or file for others, and asks no metadata service.
type Client struct {
	*kinesis.Client
	stream Stream
	keys   Keys
	wire   *wire
}

// Connect does not dial yet.
func Connect(stream Stream, keys Keys) *Client {
	w := &wire{Client: http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: egress.Proxy, DialContext: egress.Dialer.DialContext,
			MaxIdleConnsPerHost: delivery.MaxConcurrency, IdleConnTimeout: 4 * time.Second,
		},
	}}
	options := kinesis.Options{
		Region: stream.Region, HTTPClient: w,
		Credentials: credentials.NewStaticCredentialsProvider(keys.ID, keys.Secret, keys.Token),
		// The library's three tries hide a dropped connection, and correct the signature of a wrong clock.
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.RateLimiter = ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return busyPoll, nil })
		}),
	}
	if stream.Endpoint != "" {
		options.BaseEndpoint = new(stream.url())
	}
	return &Client{kinesis.New(options), stream, keys, w}
}

// Close ends the idle connections.
func (c *Client) Close() { c.wire.CloseIdleConnections() }

// A wire bounds answers, and keeps the date of the last one.
type wire struct {
	http.Client
	date atomic.Pointer[time.Time]
}

func (w *wire) Do(request *http.Request) (*http.Response, error) {
	response, err := w.Client.Do(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		w.date.Store(&date)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	return response, nil
}

// justNow returns a time that has passed on the clock that stamps records, whatever this machine's says.
func (c *Client) justNow() time.Time {
	if date := c.wire.date.Load(); date != nil {
		return date.Add(-time.Second) // another of the service's machines does the stamping
	}
	return time.Now().Add(-toleratedSkew)
}

// code returns the service's name for an error, if it has one.
func code(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

const notFound, invalidArgument, expiredIterator = "ResourceNotFoundException", "InvalidArgumentException", "ExpiredIteratorException"

func throttled(err error) bool {
	_, is := retry.DefaultThrottleErrorCodes[code(err)]
	return is || code(err) == "KMSThrottlingException"
}

// Explain words an error of the client for a user. The result wraps nothing, and holds no key.
func (c *Client) Explain(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		// The further lines of a refused signature quote the request, with its token.
		said, _, _ := strings.Cut(refusal.ErrorMessage(), "\n")
		text = fmt.Sprintf("%s (%s: %s)", c.advice(err), refusal.ErrorCode(), said)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		text = fmt.Sprintf("cannot reach Kinesis at %s: %v", failure.URL, failure.Err)
	}
	for _, secret := range []string{c.keys.Token, c.keys.Secret} {
		if len(secret) >= 8 { // stand-ins are given keys such as x
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return errors.New(text)
}

func (c *Client) advice(err error) string {
	switch code(err) {
	case notFound:
		return fmt.Sprintf("the stream %s or its shard is missing in %s: create it, or correct the name", c.stream.Name, cmp.Or(c.stream.Endpoint, c.stream.Region))
	case "UnrecognizedClientException", "InvalidSignatureException", "IncompleteSignatureException", "InvalidClientTokenId", "ExpiredTokenException":
		return "Kinesis refuses the keys: correct the Secret"
	case "AccessDeniedException", "KMSAccessDeniedException":
		return "the keys lack a permission: add it to their IAM policy"
	case "ProvisionedThroughputExceededException":
		return "Kinesis throttles requests: give the stream more shards or fewer readers"
	}
	return "Kinesis refuses a request"
}
