#!/usr/bin/env bash
# Has a real kube-apiserver on loopback accept every overlay, and every pod template as a Pod,
# at the restricted Pod Security level. No container runs.
# Needs etcd, kube-apiserver, kubectl, jq, openssl and go on PATH. It uses three ports from $PORT.
set -euo pipefail
cd "$(dirname "$0")"

for tool in etcd kube-apiserver kubectl jq openssl go; do
	command -v "$tool" >/dev/null || { echo "$tool is not on PATH" >&2; exit 1; }
done

port=${PORT:-26443}
work=$(mktemp -d)
servers=()
trap 'kill -9 "${servers[@]}" 2>/dev/null || true; wait 2>/dev/null; rm -rf "$work"' EXIT

etcd=http://127.0.0.1:$((port + 1))
etcd --data-dir "$work/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
	--listen-peer-urls "http://127.0.0.1:$((port + 2))" &>"$work/etcd.log" &
servers+=($!)

token=$(openssl rand -hex 16)
echo "$token,check,check,system:masters" >"$work/tokens"
openssl genrsa -out "$work/accounts.key" 2048 2>/dev/null
kube-apiserver --etcd-servers "$etcd" --cert-dir "$work" --secure-port "$port" \
	--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
	--token-auth-file "$work/tokens" --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
	--service-account-issuer check --service-account-key-file "$work/accounts.key" \
	--service-account-signing-key-file "$work/accounts.key" &>"$work/apiserver.log" &
servers+=($!)

# Whatever cluster the caller is logged in to is never touched.
kube() {
	kubectl --kubeconfig /dev/null --cache-dir "$work/cache" --server "https://127.0.0.1:$port" \
		--certificate-authority "$work/apiserver.crt" --token "$token" --warnings-as-errors "$@"
}
until kube get --raw /readyz &>/dev/null; do
	((SECONDS < 90)) || { tail "$work"/*.log >&2; exit 1; }
	sleep 0.5
done

keda=$(cd "$work" && go mod download -json github.com/kedacore/keda/v2@v2.17.2 | jq -r .Dir)
kube create -f "$keda/config/crd/bases/keda.sh_scaledobjects.yaml" --warnings-as-errors=false
kube wait --for condition=established crd/scaledobjects.keda.sh
kube apply -f k8s/base/namespace.yaml
kube -n fanline create serviceaccount default # a controller's job in a whole cluster

if refusal=$(kube -n fanline run unhardened --image none --dry-run=server 2>&1) || [[ $refusal != *'violates PodSecurity "restricted'* ]]; then
	echo "the namespace does not enforce the restricted level: $refusal" >&2
	exit 1
fi

cp -r k8s "$work"
cp -r k8s/overlays/production "$work/k8s/overlays/production-hpa"
sed 's|- ../../autoscaling/keda|- ../../autoscaling/hpa|' k8s/overlays/production/kustomization.yaml \
	>"$work/k8s/overlays/production-hpa/kustomization.yaml"

for overlay in "$work"/k8s/overlays/*; do
	echo "== ${overlay##*/}"
	kube apply -k "$overlay" --dry-run=server -o json >"$work/accepted.json"
	jq -r '.items | map(.kind) | group_by(.) | map("\(length) \(.[0])") | join(", ")' "$work/accepted.json"
	# Pod Security is enforced only on Pods, so make them as the controllers would.
	jq '.items[] | select(.spec.template) | {
		apiVersion: "v1", kind: "Pod", metadata: (.metadata | {name, namespace}),
		spec: (.spec.template.spec + {volumes: [.spec.template.spec.volumes[]?,
			(.spec.volumeClaimTemplates[]?.metadata | {name, persistentVolumeClaim: {claimName: .name}})]})
	}' "$work/accepted.json" | kube create --dry-run=server -f -
done
