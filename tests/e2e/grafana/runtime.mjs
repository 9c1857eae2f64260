// Stands in for @grafana/runtime, which the result transformer needs only for exemplars.
export const getDataSourceSrv = () => ({});
