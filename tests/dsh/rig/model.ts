import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** The model that no profile has as its default. */
export const OTHER_MODEL = { provider: 'deepseek-official', model: 'deepseek-v4-pro' };

const texts = (blocks) => blocks.filter((block) => block.type === 'text').map((block) => block.text);

/** One request to the model, which waits until the test answers it. */
class ModelRequest {
  #response;

  constructor(body, response) {
    this.#response = response;
    this.model = body.model;
    this.messages = body.messages;
    this.tools = body.tools ?? [];
    this.system = body.system ?? '';
  }

  /** The content blocks that follow the model's last answer. */
  get #news() {
    const lastAnswer = this.messages.findLastIndex((message) => message.role === 'assistant');
    return this.messages.slice(lastAnswer + 1).flatMap((message) => message.content);
  }

  /** The new text that is not a tool's result: prompts, context, notices and mail. */
  get newText() {
    return texts(this.#news).join('\n');
  }

  resultOf(callId) {
    const result = this.#news.find((block) => block.tool_use_id === callId);
    if (!result) throw new Error(`the request holds no result for the call ${callId}`);
    const blocks = texts(result.content);
    return { isError: result.is_error === true, blocks, text: blocks.join('\n') };
  }

  say(text) {
    this.stream([{ type: 'text', text }], 'end_turn');
  }

  /** Answers with an error that dsh does not retry. */
  fail() {
    this.#response.writeHead(400).end();
  }

  /** Each call is `{ id, name, input }`. */
  callTools(calls) {
    this.stream(
      calls.map((call) => ({ type: 'tool_use', ...call })),
      'tool_use',
    );
  }

  /** Answers with any content blocks. */
  stream(blocks, stopReason) {
    const events = [
      { type: 'message_start', message: { usage: { input_tokens: 1, output_tokens: 0 } } },
      ...blocks.flatMap((block, index) => [
        { type: 'content_block_start', index, content_block: block },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason: stopReason }, usage: { output_tokens: 1 } },
      { type: 'message_stop' },
    ];
    this.#response.writeHead(200, { 'content-type': 'text/event-stream' });
    this.#response.end(
      events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''),
    );
  }
}

/** DeepSeek's Messages API on loopback. It writes titles and summaries itself, and holds all else. */
export class ScriptedModel {
  /** The unanswered request of each session, by its id. */
  waiting = new Map();
  #server;

  static async start(onRequest) {
    const model = new ScriptedModel();
    model.#server = createServer({ keepAliveTimeout: 0 }, (incoming, response) =>
      json(incoming).then(
        (body) => {
          model.#accept(incoming.headers, new ModelRequest(body, response), response);
          onRequest();
        },
        () => response.destroy(),
      ),
    );
    await once(model.#server.listen(0, '127.0.0.1'), 'listening');
    return model;
  }

  get url() {
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  #accept(headers, request, response) {
    if (headers['x-deepseek-harness-compact']) return request.say('A summary of the work so far.');
    if (request.tools.length === 0) return request.say('A scripted session');
    const session = headers['x-deepseek-harness-session-id'];
    this.waiting.set(session, request);
    response.on('close', () => this.waiting.get(session) === request && this.waiting.delete(session));
  }

  take(session) {
    const request = this.waiting.get(session);
    this.waiting.delete(session);
    return request;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
