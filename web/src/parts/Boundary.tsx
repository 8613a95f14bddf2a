import { Component, type ReactNode } from "react";
import { Problem } from "./Message.tsx";

/** A fault in one view must not blank the whole page. */
export class Boundary extends Component<{ children: ReactNode }, { fault?: Error }> {
  state: { fault?: Error } = {};

  static getDerivedStateFromError(cause: unknown) {
    return { fault: new Error(`this view met a fault of its own. Reload the page.\n${cause}`) };
  }

  render() {
    return this.state.fault ? <Problem error={this.state.fault} /> : this.props.children;
  }
}
