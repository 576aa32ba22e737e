package etcd

import (
	"context"
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"
)

// Storage returns storage for resources that codec encodes. An object's key is
// /registry/GROUP/RESOURCE/NAMESPACE/NAME, without the parts that are empty.
//
// Secrets pass through sealer on their way to the disk and back.
// There is no watch cache: it would hold a second copy of every object, beside the informers'.
func (m *Member) Storage(codec runtime.Codec, sealer value.Transformer) generic.RESTOptionsGetter {
	return options{m, codec, sealer}
}

type options struct {
	member *Member
	codec  runtime.Codec
	sealer value.Transformer
}

func (o options) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	config := storagebackend.NewDefaultConfig("/registry", o.codec)
	if config.Transformer = identity.NewEncryptCheckTransformer(); resource == (schema.GroupResource{Resource: "secrets"}) {
		config.Transformer = o.sealer
	}
	return generic.RESTOptions{
		StorageConfig:           config.ForResource(resource),
		ResourcePrefix:          path.Join("/", resource.Group, resource.Resource),
		Decorator:               o.member.newStore,
		EnableGarbageCollection: true,
		DeleteCollectionWorkers: 4,
	}, nil
}

func (m *Member) newStore(cfg *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(m.client, nil, cfg.Codec, newObject, newList, cfg.Prefix, prefix, cfg.GroupResource,
		cfg.Transformer, cfg.LeaseManagerConfig, etcd3.NewDefaultDecoder(cfg.Codec, versioner), versioner)
	if err != nil {
		return nil, nil, err
	}
	return bookmarking{store}, store.Close, nil
}

// bookmarking sends the bookmarks that otherwise come from the watch cache. Without them the
// version that a quiet informer holds is compacted away, and it lists everything again.
type bookmarking struct{ storage.Interface }

func (b bookmarking) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	opts.ProgressNotify = opts.Predicate.AllowWatchBookmarks
	return b.Interface.Watch(ctx, key, opts)
}
