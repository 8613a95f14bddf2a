//! Grammars, by the crate `llguidance`.

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokTrie, TokenId, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use tokenizers::Tokenizer;
use toktrie_hf_tokenizers::{ByteTokenizer, ByteTokenizerEnv};

use crate::{Sink, Slice};

/// llguidance needs tokens that spell exactly the bytes that it forces, which a normalizer or an added token can spoil.
struct Exact(ByteTokenizerEnv);

impl TokenizerEnv for Exact {
    fn tok_trie(&self) -> &TokTrie {
        self.0.tok_trie()
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<TokenId> {
        let tokens = self.0.tokenize_bytes(bytes);
        if self.tok_trie().decode_raw(&tokens) == bytes { tokens } else { self.tok_trie().greedy_tokenize(bytes) }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn grammar_factory_new(tokenizer: &Tokenizer, size: usize, sink: Sink) -> Option<Box<ParserFactory>> {
    sink.guard(|| {
        let end = size.max(tokenizer.get_vocab_size(true));
        let mut tokens = ByteTokenizerEnv::new(ByteTokenizer::from_tokenizer(tokenizer.clone())?, Some(end + 1))?;
        tokens.tok_trie = tokens.tok_trie.with_eos_token(end.try_into()?);
        let mut factory = ParserFactory::new_simple(&(Arc::new(Exact(tokens)) as TokEnv))?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Box::new(factory))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn grammar_factory_free(_: Option<Box<ParserFactory>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn matcher_new(
    factory: &ParserFactory,
    kind: Slice<u8>,
    grammar: Slice<u8>,
    sink: Sink,
) -> Option<Box<Matcher>> {
    sink.guard(|| {
        let parser = factory.create_parser(TopLevelGrammar::from_tagged_str(kind.text()?, grammar.text()?)?)?;
        Ok(Box::new(Matcher::new(Ok(parser))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn matcher_copy(matcher: &Matcher, sink: Sink) -> Option<Box<Matcher>> {
    sink.guard(|| Ok(Box::new(matcher.deep_clone())))
}

#[unsafe(no_mangle)]
pub extern "C" fn matcher_free(_: Option<Box<Matcher>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn matcher_mask(matcher: &mut Matcher, may_end: &mut bool, sink: Sink) -> bool {
    sink.answer(|| {
        let mask = matcher.compute_mask_or_eos()?;
        *may_end = mask.is_allowed(matcher.tok_env()?.tok_trie().eos_token());
        Ok(bytes_of(mask.as_slice()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn matcher_forced(matcher: &mut Matcher, sink: Sink) -> bool {
    sink.answer(|| Ok(bytes_of(&matcher.compute_ff_tokens())))
}

#[unsafe(no_mangle)]
pub extern "C" fn matcher_accept(
    matcher: &mut Matcher,
    tokens: Slice<TokenId>,
    is_over: &mut bool,
    sink: Sink,
) -> bool {
    sink.guard(|| {
        matcher.consume_tokens(tokens.items())?;
        *is_over = matcher.is_stopped();
        Ok(())
    })
    .is_some()
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}
