//! Tokenizers, by Hugging Face's crate `tokenizers`.

use serde_json::{Value, from_value, json};
use tokenizers::{AddedToken, Model, ModelWrapper, OffsetType, PreTokenizer, Tokenizer};

use crate::{Result, Sink, Slice};

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_new(file: Slice<u8>, sink: Sink) -> Option<Box<Tokenizer>> {
    sink.guard(|| {
        let mut tokenizer = Tokenizer::from_bytes(file.items())?;
        tokenizer.with_padding(None).with_truncation(None)?;
        if let ModelWrapper::BPE(bpe) = tokenizer.get_model()
            && bpe.dropout.is_some()
        {
            let mut bpe = bpe.clone();
            bpe.dropout = None;
            tokenizer.with_model(bpe);
        }
        Ok(Box::new(tokenizer))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_free(_: Option<Box<Tokenizer>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_describe(tokenizer: &Tokenizer, sink: Sink) -> bool {
    sink.answer(|| {
        let description = json!({
            "normalizer": tokenizer.get_normalizer(),
            "pre_tokenizer": tokenizer.get_pre_tokenizer(),
            "added_tokens": tokenizer.get_added_vocabulary(),
        });
        Ok(description.to_string())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_change(tokenizer: &mut Tokenizer, changes: Slice<u8>, sink: Sink) -> bool {
    sink.answer(|| {
        let mut changes: Value = serde_json::from_slice(changes.items())?;
        let mut take = |key: &str| changes.get_mut(key).map(Value::take);
        if let Some(stage) = take("normalizer") {
            tokenizer.with_normalizer(from_value::<Option<tokenizers::NormalizerWrapper>>(stage)?);
        }
        if let Some(stage) = take("pre_tokenizer") {
            tokenizer.with_pre_tokenizer(from_value::<Option<tokenizers::PreTokenizerWrapper>>(stage)?);
        }
        if let Some(stage) = take("decoder") {
            tokenizer.with_decoder(from_value::<Option<tokenizers::DecoderWrapper>>(stage)?);
        }
        if let Some(tokens) = take("added_tokens") {
            tokenizer.add_tokens(&from_value::<Vec<AddedToken>>(tokens)?);
        }
        Ok("")
    })
}

/// The library's own steps, with the removal of `mark` after the first.
fn encode(tokenizer: &Tokenizer, text: &str, mark: &str, framed: bool) -> Result<Vec<u8>> {
    let mut pieces = tokenizer.get_added_vocabulary().extract_and_normalize(tokenizer.get_normalizer(), text);
    if !mark.is_empty() {
        pieces.normalize(|piece| piece.replace(mark, ""))?;
    }
    if let Some(pre_tokenizer) = tokenizer.get_pre_tokenizer() {
        pre_tokenizer.pre_tokenize(&mut pieces)?;
    }
    pieces.tokenize(|piece| tokenizer.get_model().tokenize(piece.get()))?;
    let encoding = tokenizer.post_process(pieces.into_encoding(None, 0, OffsetType::None)?, None, framed)?;
    Ok(encoding.get_ids().iter().flat_map(|id| i64::from(*id).to_ne_bytes()).collect())
}

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_encode(
    tokenizer: &Tokenizer,
    text: Slice<u8>,
    mark: Slice<u8>,
    framed: bool,
    sink: Sink,
) -> bool {
    sink.answer(|| encode(tokenizer, text.text()?, mark.text()?, framed))
}

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_decode(tokenizer: &Tokenizer, ids: Slice<i64>, with_special: bool, sink: Sink) -> bool {
    sink.answer(|| {
        let ids: Vec<u32> = ids.items().iter().filter_map(|id| u32::try_from(*id).ok()).collect();
        tokenizer.decode(&ids, !with_special)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tokenizer_find(tokenizer: &Tokenizer, token: Slice<u8>) -> i64 {
    let found = Sink::of(&mut Vec::new()).guard(|| Ok(tokenizer.token_to_id(token.text()?)));
    found.flatten().map_or(-1, i64::from)
}

#[unsafe(no_mangle)]
pub extern "C" fn text_lower_case(text: Slice<u8>, sink: Sink) -> bool {
    sink.answer(|| Ok(text.text()?.to_lowercase()))
}
