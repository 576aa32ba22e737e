package workload

import "fmt"

// maxFiles bounds the files of a Pod's volumes together, in bytes. Each of many items may name the same
// large value, and whoever writes the files holds them in memory.
const maxFiles = 64 << 20

// FilesSize adds up the files of the volumes, and refuses those that are too large for Files to be called.
// It keeps none of them.
func (p *Pod) FilesSize() (int, error) {
	const block = 4 << 10
	size := 0
	for i := range p.Revision.Spec.Volumes {
		projections, _ := projectionsOf(&p.Revision.Spec.Volumes[i])
		for _, projection := range projections {
			if projection.ServiceAccountToken != nil {
				size += block
				continue
			}
			// Files reports a source that is absent.
			_ = p.project(projection, func(_, content string, _ *int32) { size += max(len(content), block) })
			if size > maxFiles {
				return 0, fmt.Errorf("the files of its volumes pass the limit of %d MiB: mount fewer, or put them in the image", maxFiles>>20)
			}
		}
	}
	return size, nil
}
