package cli

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func newFunctionCall() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use:     "call NAME",
		Short:   "Call a function once it is ready, and print its answer",
		Example: `  rouse function call hello --data '{"name": "world"}'`,
		Args:    needArgs(1, 1),
	}
	cmd.Flags().StringVarP(&data, "data", "d", "", "the `body` of a POST; without one, the call is a GET")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if err := c.awaitCallable(ctx, args[0]); err != nil {
			return err
		}
		return c.call(ctx, args[0], data)
	})
}

// call goes round the REST client, which would repeat a call that is answered with Retry-After.
func (c *client) call(ctx context.Context, name, data string) error {
	method := http.MethodGet
	if data != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.functionRoute(c.namespace, name, "proxy").URL().String()+"/", strings.NewReader(data))
	if err != nil {
		return err
	}
	id := make([]byte, 11)
	_, _ = rand.Read(id) // it never fails
	request.Header.Set("event-id", base64.RawURLEncoding.EncodeToString(id))
	request.Header.Set("event-time", time.Now().UTC().Format(time.RFC3339))
	request.Header.Set("event-namespace", "cli.kubeless.io")
	if data != "" {
		kind := "application/x-www-form-urlencoded"
		if json.Unmarshal([]byte(data), new(map[string]json.RawMessage)) == nil {
			kind = "application/json"
		}
		request.Header.Set("Content-Type", kind)
		request.Header.Set("event-type", kind)
	}
	// A redirect that was followed would take the user's credentials wherever the function points.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusRequestTimeout {
		return errors.New("Request timeout exceeded") //nolint:staticcheck // scripts look for Kubeless's words
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		var refusal metav1.Status // is the API's, and not the function's
		if json.Unmarshal(body, &refusal) == nil && refusal.Kind == "Status" && refusal.Details != nil && refusal.Details.Group == "rouse.dev" {
			return &apierrors.StatusError{ErrStatus: refusal}
		}
		return fmt.Errorf("function %s answered %s%s\nFor more, run %s",
			name, response.Status, prefixed(": ", strings.TrimSpace(string(body))), c.suggest(c.namespace, "logs", name))
	}
	if _, err := io.Copy(c.stdout, response.Body); err != nil {
		return fmt.Errorf("the answer broke off: %w", err)
	}
	_, err = fmt.Fprintln(c.stdout)
	return err
}
