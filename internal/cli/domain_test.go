package cli_test

import "testing"

func TestDomainsAreAddedMovedAndDeleted(t *testing.T) {
	u := newUser(t)
	u.runs("deploy shop")
	u.runs("deploy cart")
	u.runs("secret set cert A=b")
	u.runs("domain list").prints(`^$`).says(`no domains`)
	u.runs("domain add Shop.Example.com. shop --tls-secret cert").prints(`^http://shop.example.com\n$`).says(`namespace ` + u.namespace)
	u.runs("domain add bücher.example shop").prints(`^http://xn--bcher-kva.example\n$`)
	u.runs("domain add shop.example.com cart").says(`moving it from shop`)
	u.runs("domain list").prints(`shop.example.com +cart +http://shop.example.com +cert +True`)
	u.runs("describe shop").prints(`xn--bcher-kva.example +shop`).omits("shop.example.com")
	u.runs("domain add shop.example.com cart --tls-secret=")
	u.runs("domain list -o yaml").prints(`kind: DomainMapping\n`).omits("secretName")
	u.runs("domain delete SHOP.example.com bücher.example").prints(`shop.example.com deleted`, `kva.example deleted`)

	u.fails("domain add https://a.example shop").says(`no scheme`)
	u.fails("domain add shop a.example").says(`"shop" is not a domain`)
	u.fails("domain add a.example absent").says(`no service "absent"`)
	u.fails("domain add a.example shop --tls-secret absent").says("`rouse secret tls`")
	u.runs("domain list").prints(`^$`)
	u.fails("domain add taken.example shop").says(`domain taken.example failed: another namespace has the domain`)
}

func TestApplyWaitsForDomains(t *testing.T) {
	u := newUser(t)
	files := func(host string) string {
		return "apiVersion: serving.knative.dev/v1beta1\nkind: DomainMapping\nmetadata: {name: " + host + "}\n" +
			"spec: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: shop}}\n" + serviceYAML("shop", "one")
	}
	u.typing(files("a.example")).runs("apply -f -").prints(`localhost\nhttp://a.example\n$`)
	u.typing(files("taken.example")).fails("apply -f -").says(`domain taken.example failed`)
}
