package hub

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/pool"
)

// A session is one gateway's connection. The hub's lock guards backlog and holds.
type session struct {
	end     context.CancelFunc
	ended   chan struct{}
	news    chan struct{}
	backlog backlog
	holds   uint64
}

// A backlog is an update in the making. Rosters are read when it is sent.
type backlog struct {
	link.Update
	revisions map[pool.Key]struct{}
}

func newBacklog() backlog {
	return backlog{link.Update{Owners: map[string]*link.Owner{}, Callers: map[string]*link.Caller{}}, map[pool.Key]struct{}{}}
}

func (s *session) poke() {
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// ServeHTTP holds a gateway's link until either side ends it. Authentication is left to the caller.
// The hub must have all pools and hosts by then, since the gateway drops what it is not told.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(link.MaxMessage)
	ctx, end := context.WithCancel(r.Context())
	address, s := r.URL.Query().Get("gateway"), &session{end: end, ended: make(chan struct{}), news: make(chan struct{}, 1), backlog: newBacklog()}
	defer close(s.ended)
	if earlier := h.join(address, s); earlier != nil {
		earlier.end()
		<-earlier.ended
	}
	defer h.leave(address, s)

	var sending sync.WaitGroup
	defer sending.Wait()
	defer end()
	sending.Go(func() {
		defer end()
		h.send(ctx, conn, s)
	})
	for h.receive(ctx, conn, address, s) == nil {
	}
}

func (h *Hub) join(address string, s *session) (earlier *session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.number++
	s.backlog.Update = link.Update{Whole: true, Owners: maps.Clone(h.owners), Callers: maps.Clone(h.callers), Cluster: new(h.cluster)}
	earlier, h.sessions[address] = h.sessions[address], s
	return earlier
}

func (h *Hub) leave(address string, s *session) {
	h.pools.Forget(address)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sessions[address] == s {
		delete(h.sessions, address)
		h.moveLocked()
	}
}

func (h *Hub) send(ctx context.Context, conn *websocket.Conn, s *session) {
	for wsjson.Write(ctx, conn, h.nextUpdate(s)) == nil {
		select {
		case <-s.news:
		case <-time.After(link.Heartbeat):
		case <-ctx.Done():
			return
		}
	}
}

func (h *Hub) nextUpdate(s *session) link.Update {
	h.mu.Lock()
	b := s.backlog
	s.backlog, b.Number = newBacklog(), h.number
	h.mu.Unlock()
	if b.Whole {
		for _, key := range h.pools.Keys() {
			b.revisions[key] = struct{}{}
		}
	}
	for key := range b.revisions {
		revision := link.Revision{Key: key}
		if p := h.pools.Get(key); p != nil {
			revision.Roster = new(p.Roster())
		}
		b.Revisions = append(b.Revisions, revision)
	}
	return b.Update
}

func (h *Hub) receive(ctx context.Context, conn *websocket.Conn, address string, s *session) error {
	ctx, cancel := context.WithTimeout(ctx, link.Silence)
	defer cancel()
	var answer link.Answer
	if err := wsjson.Read(ctx, conn, &answer); err != nil {
		return err
	}
	for _, report := range answer.Reports {
		h.pools.Hear(address, report)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if answer.Holds > s.holds {
		s.holds = answer.Holds
		h.moveLocked()
	}
	return nil
}
