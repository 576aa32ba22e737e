package apiserver

import (
	"context"
	"encoding/json"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"rouse.dev/rouse/internal/apiserver/etcd"
)

// withRoom adds the check for room to a plugin, which may be nil.
func withRoom(plugin admission.Interface, db *etcd.Member) admission.Interface {
	check := room{admission.NewHandler(admission.Create, admission.Update), db}
	if plugin == nil {
		return check
	}
	return admission.NewChainHandler(plugin, check)
}

// room refuses users' writes while the disk or the database is full. What is left is for the controllers,
// whose statuses keep services going, and for deletions with their finalizers.
type room struct {
	*admission.Handler
	db *etcd.Member
}

func (r room) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	group := a.GetKind().Group
	question := a.IsDryRun() || group == authenticationv1.GroupName || group == authorizationv1.GroupName
	old, _ := a.GetOldObject().(metav1.Object)
	leaving := a.GetOperation() == admission.Update && old != nil && old.GetDeletionTimestamp() != nil && !grows(a)
	if question || leaving || a.GetUserInfo().GetName() == ControllerUser {
		return nil
	}
	return r.db.Room(ctx)
}

func grows(update admission.Attributes) bool {
	before, _ := json.Marshal(update.GetOldObject())
	after, _ := json.Marshal(update.GetObject())
	return len(after) > len(before)
}
