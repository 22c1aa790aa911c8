// Usage: node server.js PORT fastify|koa|legacy|draft-6|draft-7|draft-8 LIMIT WINDOW_MS
// All but fastify and koa are header styles of express-rate-limit.
const [port, style, limit, windowMs] = process.argv.slice(2);
const host = "127.0.0.1";

if (style === "fastify") {
  const { default: fastify } = await import("fastify");
  const app = fastify();
  await app.register(import("@fastify/rate-limit"), { max: +limit, timeWindow: +windowMs });
  app.get("/", async () => "ok");
  await app.listen({ host, port: +port });
} else if (style === "koa") {
  const { default: Koa } = await import("koa");
  const { default: rateLimit } = await import("koa-ratelimit");
  new Koa()
    .use(rateLimit({ driver: "memory", db: new Map(), max: +limit, duration: +windowMs }))
    .use((ctx) => (ctx.body = "ok"))
    .listen(+port, host);
} else {
  const { default: express } = await import("express");
  const { rateLimit } = await import("express-rate-limit");
  const legacyHeaders = style === "legacy";
  express()
    .use(rateLimit({ limit: +limit, windowMs: +windowMs, legacyHeaders, standardHeaders: !legacyHeaders && style }))
    .get("/", (_, res) => res.send("ok"))
    .listen(+port, host);
}
