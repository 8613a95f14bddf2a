import { signIn, signInProblem } from "../api/session.ts";
import logo from "../logo.svg";
import { Command } from "../parts/Command.tsx";
import { Problem } from "../parts/Message.tsx";
import { useTitle } from "../route.ts";

export function SignIn() {
  useTitle("Sign in");
  const problem = signInProblem.useValue();
  return (
    <main className="sign-in">
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn(String(new FormData(event.currentTarget).get("code")).replace(/.*#code=/, ""));
        }}
      >
        <img src={logo} alt="" />
        <h1>Sign in to promptherd</h1>
        <p className="muted">Run this where the server is, and open the link that it prints.</p>
        <Command line="promptherd dashboard" />
        <label>
          Or enter the link’s code, or a token
          <input name="code" placeholder="0000-0000-0000-0000" autoComplete="off" spellCheck={false} required />
        </label>
        <Problem error={problem === null ? null : new Error(problem)} />
        <button type="submit" className="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
