package gateway

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/pool"
)

func TestRequestsAreHeldThroughAStart(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(echo, manual)
		first, second := r.begin(r.post("first")), r.begin(r.post("second"))
		v.awaitLoad(0, 2)
		v.instance(0).run()
		r.expect(<-first, http.StatusOK, "first")
		r.expect(<-second, http.StatusOK, "second")
	})
}

func TestAFailedStartGives503AtOnce(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(nil, manual)
		waiting := r.begin(r.post("body"))
		v.instance(0).report(backend.State{Phase: backend.Failed, Message: "for the owner alone"})
		r.expect(<-waiting, http.StatusServiceUnavailable, pool.ErrFailed.Error())
		r.expect(r.get("/"), http.StatusServiceUnavailable, pool.ErrFailed.Error())
	})
}

func TestAnInstanceThatDiesBetweenRequestsLosesNone(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(echo, limit(1))
		r.expect(r.do(r.post("first")), http.StatusOK, "first")
		i := v.instance(0)
		for range 10 {
			refusals := i.refusals.Load()
			i.die()
			done := r.begin(r.post("again"))
			await(r.T, "a refused connection", func() bool { return i.refusals.Load() > refusals || len(done) > 0 })
			i.enter(backend.Waiting)
			i.run()
			r.expect(<-done, http.StatusOK, "again")
		}
	})
}

func TestRequestsGoAroundAnInstanceThatDiedUnnoticed(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(echo, manual, limit(1), func(v *revision) { v.config.Scale.Min, v.config.Scale.Max = 2, 2 })
		v.instance(0).run()
		v.instance(1).run()
		r.expect(r.do(r.post("first")), http.StatusOK, "first")
		v.instance(0).die()
		for range 10 {
			r.expect(r.do(r.post("again")), http.StatusOK, "again")
		}
	})
}

func TestAReadyInstanceThatKeepsRefusingGives502(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(nil, manual, func(v *revision) { v.config.Scale.Min = 1 })
		v.instance(0).enter(backend.Ready)
		r.expect(r.get("/"), http.StatusBadGateway, dropped)
	})
}

func TestARequestThatKillsItsInstanceIsNotRepeated(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		arrived := r.signal()
		v := r.deploy(func(_ http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/fatal" {
				arrived.send()
				<-req.Context().Done()
				panic(http.ErrAbortHandler)
			}
		}, manual, limit(1), func(v *revision) { v.config.Scale.Min, v.config.Scale.Max = 2, 2 })
		v.instance(0).run()
		v.instance(1).run()
		r.expect(r.get("/"), http.StatusOK, "")
		v.awaitLoad(0, 0)
		done := r.begin(r.request(http.MethodGet, "/fatal", nil))
		r.receive(arrived)
		v.instance(0).die()
		r.expect(<-done, http.StatusBadGateway, dropped)
	})
}

func TestAnInstanceDrainsBeforeItIsStopped(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(echo)
		req, feed := r.upload()
		done := r.begin(req)
		v.awaitLoad(1, 0)
		r.routeTo(r.add("hello-00002", say("new")))
		v.setReachable(false)
		r.expect(r.get("/"), http.StatusOK, "new")
		if v.instance(0).stopped.Load() {
			r.Error("stopped with a request under way")
		}
		r.write(feed, "old")
		r.must(feed.Close())
		r.expect(<-done, http.StatusOK, "old")
		v.instance(0).awaitStop()
	})
}

func TestStoppingFinishesRunningRequestsAndRefusesTheRest(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(echo, limit(1))
		req, feed := r.upload()
		running := r.begin(req)
		v.awaitLoad(1, 0)
		queued := r.begin(r.post("queued"))
		v.awaitLoad(1, 1)
		var closing sync.WaitGroup
		closing.Go(func() { r.pools.Close(r.ctx) })
		r.expect(<-queued, http.StatusServiceUnavailable, errStopping.Error())
		r.expect(r.get("/"), http.StatusServiceUnavailable, errStopping.Error())
		r.write(feed, "running")
		r.must(feed.Close())
		r.expect(<-running, http.StatusOK, "running")
		if closing.Wait(); !v.instance(0).stopped.Load() {
			r.Error("the instance was not stopped")
		}
	})
}

func TestUpdatesAndSleepsUnderLoadFailNoRequest(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		var served atomic.Int32
		var enough atomic.Bool
		var load sync.WaitGroup
		defer load.Wait()
		defer enough.Store(true)
		v := r.deploy(echo, limit(2))
		for range 4 {
			load.Go(func() {
				for !enough.Load() && !r.Failed() {
					r.expect(r.do(r.post("body")), http.StatusOK, "body")
					served.Add(1)
				}
			})
		}
		serveSome := func() {
			goal := served.Load() + 8
			await(r.T, "more answers", func() bool { return served.Load() >= goal || r.Failed() })
		}
		for n := range 20 {
			serveSome()
			v.setReachable(false)
			v.setReachable(true)
			serveSome()
			old := v
			v = r.routeTo(r.add(fmt.Sprint("update-", n), echo, limit(n%3)))
			r.pools.Remove(old.key)
		}
	})
}
