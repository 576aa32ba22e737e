package gateway

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"rouse.dev/rouse/internal/upstream"
)

// tunnel joins the client to a program that has switched protocols, until the program closes or a
// drain cuts it. The request's timeouts no longer apply.
func (x *exchange) tunnel(res *http.Response) error {
	program := res.Body.(upstream.Tunnel)
	agreed := upgradeOf(res.Header)
	if agreed == "" || !httpguts.HeaderValuesContainsToken(x.out.Header["Upgrade"], agreed) || x.upload != nil {
		return errors.New("the program switched to a protocol that the client did not ask for")
	}
	x.clock.stop()
	x.switched = time.Now()
	client, buffered, err := http.NewResponseController(x.w).Hijack()
	if err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() {
		<-program.Closed()
		_ = client.Close()
	})

	tasks.Go(func() {
		// A program that takes no notice of its client's end must not keep the slot.
		_, _ = io.Copy(program, buffered.Reader)
		_ = program.CloseWrite()
		select {
		case <-program.Closed():
		case <-time.After(x.pool.Config().Timeout):
			_ = program.Close()
		}
	})
	head := *res
	head.Body = nil
	if head.Write(buffered.Writer) == nil && buffered.Flush() == nil {
		_, _ = io.Copy(client, program)
	}
	program.Abandon()
	return nil
}
