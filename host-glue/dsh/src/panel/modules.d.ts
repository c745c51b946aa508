declare module '@deepseek-ai/dsh-typert-protocol' {
  type Decorator = (method: unknown, context: ClassMethodDecoratorContext) => void;

  export const Remote: Decorator & ((options: { mode: 'stream' }) => Decorator);

  export class TypertRemoteService {
    protected ctx: object;
    constructor(ctx: object, name: string);
  }
}

declare module '*.css' {
  const text: string;
  export default text;
}
