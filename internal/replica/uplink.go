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
	// A replica that does not lead redirects to the one that does.
	client := &http.Client{Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext, TLSClientConfig: r.Identity, DisableKeepAlives: true,
	}}
	address := "wss://" + r.Controller + link.Path + "?" + url.Values{"gateway": {r.Address}}.Encode()
	for told := false; ctx.Err() == nil; {
		dialing, cancel := context.WithTimeout(ctx, link.Silence)
		conn, _, err := websocket.Dial(dialing, address, &websocket.DialOptions{HTTPClient: client})
		if cancel(); err == nil {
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
