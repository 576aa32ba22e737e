package gateway

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"rouse.dev/rouse/internal/pool"
)

func TestAProgramNeverSeesMoreThanItsLimit(t *testing.T) {
	const most, clients = 2, 12
	onEveryPath(t, func(r *rig) {
		var inside atomic.Int32
		proceed := make(chan struct{})
		v := r.deploy(func(http.ResponseWriter, *http.Request) {
			if n := inside.Add(1); n > most {
				r.Errorf("%d requests at once", n)
			}
			defer inside.Add(-1)
			select {
			case <-proceed:
			case <-r.ctx.Done():
			}
		}, limit(most))
		var load sync.WaitGroup
		for range clients {
			load.Go(func() {
				for range 20 {
					r.expect(r.get("/"), http.StatusOK, "")
				}
			})
		}
		v.awaitLoad(most, clients-most)
		close(proceed)
		load.Wait()
		v.awaitLoad(0, 0)
	})
}

func TestWithoutALimitAClientThatLeavesIsPassedOn(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		arrived, told := r.signal(), r.signal()
		v := r.deploy(func(_ http.ResponseWriter, req *http.Request) {
			arrived.send()
			<-req.Context().Done()
			told.send()
		})
		ctx, leave := context.WithCancel(r.ctx)
		r.begin(r.request(http.MethodGet, "/", nil).WithContext(ctx))
		r.receive(arrived)
		leave()
		r.receive(told)
		v.awaitLoad(0, 0)
	})
}

func TestUnderALimitTheSlotOutlastsAClientThatLeaves(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		var busy atomic.Bool
		arrived, told, finish := r.signal(), r.signal(), r.signal()
		v := r.deploy(func(w http.ResponseWriter, req *http.Request) {
			if busy.Swap(true) {
				w.WriteHeader(http.StatusConflict)
			}
			defer busy.Store(false)
			if req.URL.Path == "/slow" {
				defer context.AfterFunc(req.Context(), told.send)()
				arrived.send()
				finish.wait()
			}
		}, limit(1))
		ctx, leave := context.WithCancel(r.ctx)
		left := r.begin(r.request(http.MethodGet, "/slow", nil).WithContext(ctx))
		r.receive(arrived)
		leave()
		<-left
		if !r.programH2 { // HTTP/2 has no way to say so and still hear of the handler's end
			r.receive(told)
		}
		next := r.begin(r.request(http.MethodGet, "/", nil))
		v.awaitLoad(1, 1)
		finish.send()
		r.expect(<-next, http.StatusOK, "")
	})
}

func TestAnEndlessStreamGivesUpItsSlotWhenItsClientLeaves(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		ended := r.signal()
		v := r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			defer ended.send()
			for part := make([]byte, 4096); ; {
				if _, err := w.Write(part); err != nil {
					return
				}
			}
		}, limit(1))
		r.must(r.open(r.request(http.MethodGet, "/", nil)).Body.Close())
		r.receive(ended)
		v.awaitLoad(0, 0)
	})
}

func TestAClientThatLeavesTheQueueReachesNoProgram(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(func(_ http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/left" {
				r.Error("the request was delivered")
			}
		}, manual, limit(1))
		ctx, leave := context.WithCancel(r.ctx)
		r.begin(r.request(http.MethodGet, "/left", nil).WithContext(ctx))
		v.awaitLoad(0, 1)
		leave()
		v.awaitLoad(0, 0)
		v.instance(0).run()
		r.expect(r.get("/"), http.StatusOK, "")
	})
}

func TestAFullQueueGives503AndSparesOtherRevisions(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(nil, manual)
	for range pool.MaxQueue {
		go func() { _, _ = v.pool.AcquireFor(r.ctx, nil) }()
	}
	v.awaitLoad(0, pool.MaxQueue)
	r.expect(r.do(r.post("body")), http.StatusServiceUnavailable, pool.ErrFull.Error())
	r.routeTo(r.add("other", say("other")))
	r.expect(r.get("/"), http.StatusOK, "other")
}
