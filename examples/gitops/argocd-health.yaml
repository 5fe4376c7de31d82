# Health checks for Argo CD. Add them to its ConfigMap with:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file examples/gitops/argocd-health.yaml
data:
  resource.customizations.health.balancer.x-k8s.io_Spread: |
    local health = {status = "Progressing", message = "Waiting for spread-controller"}
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return health
    end
    for _, condition in ipairs(obj.status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return {status = "Degraded", message = condition.message}
      end
      if condition.type == "Ready" then
        health.message = condition.message
        if condition.status == "True" then
          health.status = "Healthy"
        elseif condition.reason == "RolloutPaused" then
          health.status = "Suspended"
        end
      end
    end
    return health
  resource.customizations.health.balancer.x-k8s.io_Balancer: |
    local byReason = {InvalidSpec = "Degraded", Cycle = "Degraded", Unplaced = "Degraded", Suspended = "Suspended"}
    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      for _, c in ipairs(obj.status.conditions or {}) do
        if c.type == "Ready" then
          local status = c.status == "True" and "Healthy" or byReason[c.reason] or "Progressing"
          return {status = status, message = c.message}
        end
      end
    end
    return {status = "Progressing", message = "Waiting for balancer-controller"}
