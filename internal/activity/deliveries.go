package activity

import (
	"net/http"
	"time"
)

// Deliveries are those of one trigger, since the server started.
type Deliveries struct {
	Namespace string `json:"namespace"`
	// Trigger is KIND/NAME, as in a dead letter.
	Trigger   string    `json:"trigger"`
	Delivered uint64    `json:"delivered"`
	Last      time.Time `json:"last,omitzero"`
}

func (s Routes) deliveries(w http.ResponseWriter, r *http.Request) {
	rows := []Deliveries{}
	for owner, totals := range s.Engine.Totals() {
		if namespace := r.PathValue("namespace"); namespace == "" || namespace == owner.Namespace {
			rows = append(rows, Deliveries{owner.Namespace, owner.String(), totals.Delivered, totals.Last})
		}
	}
	reply(w, rows)
}
