package apiserver

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/version"
	basecompatibility "k8s.io/component-base/compatibility"
)

// branded reports Rouse's version as the build metadata of the Kubernetes version. The libraries
// learn theirs from linker flags, and without those report one that kubectl cannot parse.
type branded struct {
	basecompatibility.EffectiveVersion
	rouse string
}

var versionWord = regexp.MustCompile(`[0-9A-Za-z-]+`)

func (b branded) Info() *version.Info {
	info := b.EffectiveVersion.Info()
	build := append([]string{"rouse"}, versionWord.FindAllString(b.rouse, -1)...)
	info.GitVersion = fmt.Sprintf("v%s.%s.0+%s", info.Major, info.Minor, strings.Join(build, "."))
	info.GitCommit = ""
	return info
}
