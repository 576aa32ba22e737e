package replica

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"rouse.dev/rouse/internal/link"
)

// redial is short, because wakes are held until a new leader hears of them.
const redial = 200 * time.Millisecond

// keepLink follows whichever controller leads, until ctx ends.
func (r *replica) keepLink(ctx context.Context) {
	for told := false; ctx.Err() == nil; {
		conn, err := r.dial(ctx)
		if err == nil {
			slog.Info("linked to the controller")
			told, err = false, r.follow(ctx, conn)
		}
		if !told && ctx.Err() == nil {
			slog.Warn("no link to the controller: running revisions are served, and wakes are held", "error", err)
			told = true
		}
		select {
		case <-time.After(redial):
		case <-ctx.Done():
		}
	}
}

// dial follows the redirect by which a controller that does not lead names the one that does.
func (r *replica) dial(ctx context.Context) (*websocket.Conn, error) {
	identity, err := r.Identity()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, link.Silence)
	defer cancel()
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext, TLSClientConfig: identity, DisableKeepAlives: true}
	address := "wss://" + r.Controller + link.Path + "?" + url.Values{"gateway": {r.Address}}.Encode()
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
	return conn, err
}

func (r *replica) follow(ctx context.Context, conn *websocket.Conn) error {
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(link.MaxMessage)
	var answering sync.WaitGroup
	defer answering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var holds atomic.Uint64
	applied := make(chan struct{}, 1)
	answering.Go(func() {
		defer cancel()
		for first := true; ; first = false {
			if wsjson.Write(ctx, conn, link.Answer{Holds: holds.Load(), Reports: r.state.pools.Reports(first)}) != nil {
				return
			}
			select {
			case <-applied:
			case <-r.state.pools.News():
			case <-time.After(link.Heartbeat):
			case <-ctx.Done():
				return
			}
		}
	})
	for {
		var update link.Update
		reading, cancel := context.WithTimeout(ctx, link.Silence)
		err := wsjson.Read(reading, conn, &update)
		if cancel(); err != nil {
			return err
		}
		if update.Number == holds.Load() { // a heartbeat
			continue
		}
		r.state.apply(&update)
		holds.Store(update.Number)
		select {
		case applied <- struct{}{}:
		default:
		}
	}
}
