// Calls a proxy with Firecrawl's npm SDK, and prints each outcome. Usage: search.js URL KEY
import Firecrawl from "firecrawl";

const [apiUrl, apiKey] = process.argv.slice(2);
const client = new Firecrawl({ apiUrl, apiKey });
const pages = { scrapeOptions: { formats: ["markdown"] } };
const doi = "doi:10.1000/a";

const calls = {
  search: async () => (await client.search("q", { limit: 3, sources: ["news"] })).news.length,
  v1: async () => (await client.v1.search("q")).data.length,
  developer: async () => (await client.developerSearch("q", { k: 2 })).results.length,
  papers: async () => (await client.research.searchPapers("a b", { k: 4 })).results.length,
  paper: async () => (await client.research.getPaper(doi)).paper.paperId,
  related: async () => (await client.research.similarPapers(doi, { intent: "i", k: 1 })).poolSize,
  pages: () => client.search("q", pages),
  v1Pages: () => client.v1.search("q", pages),
  developerLimit: () => client.developerSearch("q", { k: 101 }),
  scrape: () => client.scrape("https://example.com"),
};

const outcomes = {};
for (const [name, call] of Object.entries(calls)) {
  outcomes[name] = await call().catch((error) => ({ message: error.message, code: error.code }));
}
console.log(JSON.stringify(outcomes));
